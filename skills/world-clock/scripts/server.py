"""An MCP server that knows the time."""

from datetime import date, datetime, time
from zoneinfo import ZoneInfo, available_timezones

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("world-clock")


def find_zone(place: str) -> ZoneInfo:
    wanted = place.strip().lower().replace(" ", "_")
    for name in sorted(available_timezones(), key=len):
        if wanted in (name.lower(), name.lower().rpartition("/")[2]):
            return ZoneInfo(name)
    raise ToolError(f'"{place}" is not a time zone. Name one such as Asia/Tokyo.')


def shown(moment: datetime) -> str:
    return f"{moment:%H:%M on %A %Y-%m-%d} in {moment.tzinfo} (UTC{moment:%z})"


@server.tool()
def now(zones: list[str]) -> str:
    """The current time in each of these zones."""
    return "\n".join(shown(datetime.now(find_zone(zone))) for zone in zones)


@server.tool()
def convert(clock: time, source: str, zones: list[str], day: date | None = None) -> str:
    """A time such as 15:00 in the source zone, as it is in the others. By default, today."""
    home = find_zone(source)
    moment = datetime.combine(day or datetime.now(home).date(), clock, home)
    return "\n".join(shown(moment.astimezone(zone)) for zone in (home, *map(find_zone, zones)))


server.run()
