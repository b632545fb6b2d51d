"""Calls the tool `refund` with the official Python client, and approves what it asks. Arguments: MODE, then a URL or a command."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters, types


async def main() -> None:
    mode, first, *rest = sys.argv[1:]
    server = StdioServerParameters(command=first, args=rest, env=dict(os.environ)) if rest else first
    asked = []

    async def approve(_context, params):
        asked.append(params.message)
        return types.ElicitResult(action="accept", content={"approve": True})

    async with Client(server, mode=mode, elicitation_callback=approve) as client:
        result = await client.call_tool("refund", {"amount": 5})
    print(json.dumps({"asked": asked, **result.structured_content}))


asyncio.run(main())
