"""Prices the orders in a workbook, written as if there were no sandbox."""

import asyncio
import datetime
import os
from decimal import Decimal

import everyday  # noqa: F401
import httpx
import openpyxl
from pydantic import BaseModel, Field, validator
from toolcell_sdk import tool


class Discount(BaseModel):
    percent: int = Field(ge=0, le=100)


class Job(BaseModel):
    """Which workbook to price."""

    source: str = Field(description="The workbook's path.")
    target: str
    discount: Discount | None = None

    @validator("target")
    def is_a_workbook(cls, path: str) -> str:
        if not path.endswith(".xlsx"):
            raise ValueError("must end in .xlsx")
        return path


class Summary(BaseModel):
    rows: int
    total: Decimal
    latest: datetime.datetime
    discount: Discount | None


async def price_of(client: httpx.AsyncClient, sku: str) -> Decimal:
    response = await client.get(f"/prices/{sku}")
    response.raise_for_status()
    return Decimal(response.json()["price"])


@tool
async def price_orders(job: Job) -> Summary:
    """Writes a workbook with what was ordered of each product, and its cost."""
    sheet = openpyxl.load_workbook(job.source, read_only=True).active
    rows = list(sheet.iter_rows(min_row=2, values_only=True))
    counts: dict[str, int] = {}
    for sku, count, *_ in rows:
        counts[sku] = counts.get(sku, 0) + count
    async with httpx.AsyncClient(base_url=os.environ["PRICES_URL"]) as client:
        prices = await asyncio.gather(*(price_of(client, sku) for sku in counts))

    share = Decimal(100 - (job.discount.percent if job.discount else 0)) / 100
    costs = {sku: counts[sku] * price * share for sku, price in zip(counts, prices, strict=True)}
    book = openpyxl.Workbook()
    for sku, cost in costs.items():
        book.active.append([sku, counts[sku], cost])
    book.save(job.target)
    latest = max(row[2] for row in rows)
    return Summary(rows=len(rows), total=sum(costs.values()), latest=latest, discount=job.discount)
