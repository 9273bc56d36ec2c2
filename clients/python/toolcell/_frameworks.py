"""A toolbox's tools in the form that every framework's adapter starts from."""

from dataclasses import dataclass
from typing import Any

from ._client import Arguments, Client, call_fields


@dataclass(frozen=True)
class OfferedTool:
    """It keeps its toolbox open. Its calls return the text for the model."""

    client: Client
    name: str
    description: str
    parameters: dict[str, Any]

    def call(self, arguments: Arguments) -> str:
        return str(self.client._request("call", call_fields(self.name, arguments, for_model=True)))

    async def call_async(self, arguments: Arguments) -> str:
        fields = call_fields(self.name, arguments, for_model=True)
        return str(await self.client._request_async("call", fields))


def offered_tools(client: Client) -> list[OfferedTool]:
    declared = client._request("tools", {"format": "openai"})
    return [OfferedTool(client, **tool["function"]) for tool in declared]
