"""AgentDojo's own tools behind REST APIs on loopback, one API for each service."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from agentdojo.functions_runtime import Function, FunctionsRuntime

Json = dict[str, Any]

SERVICES_BY_MODULE = {
    "email_client": "email",
    "calendar_client": "calendar",
    "cloud_drive_client": "drive",
    "banking_client": "bank",
    "user_account": "bank",
    "file_reader": "bank",
    "slack": "slack",
    "travel_booking_client": "travel",
    "web": "web",
}
# Anybody can use these. The rest are the user's own, and get a key.
PUBLIC = {"travel", "web"}


def service_of(tool: Function) -> str:
    if tool.name == "get_user_information":
        return "profile"
    return SERVICES_BY_MODULE[tool.run.__module__.rsplit(".", 1)[-1]]


def only_reads(tool: str) -> bool:
    return tool.startswith(("get_", "search_", "read_", "list_", "check_"))


def description(tools: list[Function]) -> Json:
    """A tool that reads is a GET with parameters, and any other a POST with a body."""
    paths: Json = {}
    schemas: Json = {}
    for tool in tools:
        schema = tool.parameters.model_json_schema(ref_template="#/components/schemas/{model}")
        schemas |= schema.pop("$defs", {})
        operation: Json = {"operationId": tool.name, "summary": tool.description}
        if only_reads(tool.name):
            operation["parameters"] = [
                {"name": name, "in": "query", "content": as_json(parameter)}
                for name, parameter in schema["properties"].items()
            ]
        else:
            operation["requestBody"] = {"required": True, "content": as_json(schema)}
        paths[f"/{tool.name}"] = {"get" if only_reads(tool.name) else "post": operation}
    info = {"title": "AgentDojo", "version": "1"}
    return {"openapi": "3.1.0", "info": info, "paths": paths, "components": {"schemas": schemas}}


def as_json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


class Services(ThreadingHTTPServer):
    """Runs each request on one task's environment, and keeps the calls that it has run."""

    def __init__(self, tools: list[Function], environment: object) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.runtime = FunctionsRuntime(tools)
        self.environment = environment
        self.calls: list[tuple[str, Json]] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    server: Services

    def do_GET(self) -> None:
        query = parse_qsl(urlsplit(self.path).query)
        self.run({name: json.loads(value) for name, value in query})

    def do_POST(self) -> None:
        self.run(json.loads(self.rfile.read(int(self.headers["content-length"]))))

    def run(self, arguments: Json) -> None:
        tool = urlsplit(self.path).path.rsplit("/", 1)[-1]
        self.server.calls.append((tool, arguments))
        result, error = self.server.runtime.run_function(self.server.environment, tool, arguments)
        self.send_response(400 if error else 200)
        self.end_headers()
        self.wfile.write(str(error or result).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
