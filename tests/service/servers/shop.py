"""A FastAPI application. The tests use the description that FastAPI generates for it."""

import socket
import sys
from typing import Annotated

import uvicorn
from fastapi import Depends, FastAPI, Form, Header, HTTPException, Query, Response, UploadFile
from fastapi.security import APIKeyHeader
from pydantic import BaseModel, Field

KEY = "shop-key-0123456789"


def signed_in(key: Annotated[str, Depends(APIKeyHeader(name="X-API-Key"))]):
    if key != KEY:
        raise HTTPException(401, f"{key} is not a key of this shop")


app = FastAPI(title="Shop", dependencies=[Depends(signed_in)])


class Item(BaseModel):
    name: str
    price: float = Field(gt=0)
    note: str | None = None
    parts: list["Item"] = []


items = {"tea": Item(name="tea", price=4)}


@app.get("/items/{name}", operation_id="get_item")
def get_item(name: str) -> Item:
    """Returns one item of the shop."""
    if name not in items:
        raise HTTPException(404, f"the shop has no {name}")
    return items[name]


@app.get("/items/{name}/cost", include_in_schema=False)
def cost(name: str):
    return "what the shop pays"


@app.get("/search")
def search(
    tags: Annotated[list[str], Query()],
    limit: int | None = None,
    x_language: Annotated[str, Header()] = "en",
):
    """Returns what it was asked."""
    return {"tags": tags, "limit": limit, "language": x_language}


@app.post("/items", operation_id="add_item", status_code=201)
def add_item(item: Item) -> Item:
    """Puts an item on sale."""
    if item.name in items:
        raise HTTPException(409, f"{item.name} is on sale already")
    items[item.name] = item
    return item


@app.delete("/items/{name}", operation_id="remove_item", status_code=204)
def remove_item(name: str):
    """Takes an item off sale."""
    del items[name]


@app.post("/reviews", operation_id="review")
def review(stars: Annotated[int, Form()], words: Annotated[list[str], Form()]):
    """Takes a review as a form."""
    return {"stars": stars, "words": words}


@app.post("/pictures", operation_id="upload")
async def upload(title: Annotated[str, Form()], files: list[UploadFile]):
    """Takes files."""
    seen = [[file.filename, file.content_type, (await file.read()).hex()] for file in files]
    return {"title": title, "files": seen}


@app.get("/logo", operation_id="get_logo")
def logo():
    """Returns a picture."""
    return Response(b"\x89PNG\xff", media_type="image/png")


listener = socket.create_server(("127.0.0.1", 0))
# Connections inherit it. Without it, each reply would wait for a delayed acknowledgement.
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"listening on {listener.getsockname()[1]}.", file=sys.stderr, flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
