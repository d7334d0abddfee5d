"""An MCP server on standard input and output."""

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("wiki")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def find_page(title: str) -> str:
    """Finds a page by its title."""
    return title


@server.tool(name="pages.delete")
def delete_page(number: int, forever: bool = False) -> bool:
    """Deletes a page."""
    return number > 0 and forever


if __name__ == "__main__":
    server.run()
