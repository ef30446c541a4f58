"""`make run`: adds a folder to a throwaway catalogue, and shows genres and neighbours."""

import sys
import tempfile
from pathlib import Path

from tonearm import AsyncClient
from tonearm_server.audio.synthetic import write_pieces
from tonearm_server.cli.adding import AddPlan, add_tracks
from tonearm_server.cli.options import Target
from tonearm_server.cli.report import Report, genre_cells
from tonearm_server.cli.running import run
from tonearm_server.runtime.settings import Settings

_NEIGHBOUR_COUNT = 3


async def _tour(client: AsyncClient, report: Report, music: Path) -> None:
    await add_tracks(client, report, AddPlan([music]))
    async for track in client.tracks():
        report.section(f"Nearest to {Path(track.track_id).name} ({genre_cells(track)['GENRE']}):")
        for match in await client.similar(track.track_id, count=_NEIGHBOUR_COUNT):
            cells = {"SIMILARITY": f"{match.similarity:.0%}", "GENRE": genre_cells(match)["GENRE"]}
            report.row({}, {**cells, "FILE": Path(match.track_id).name})


def main(arguments: list[str]) -> int:
    with tempfile.TemporaryDirectory(prefix="tonearm-") as folder:
        if arguments:
            music = Path(arguments[0]).expanduser()
        else:
            write_pieces(music := Path(folder, "synthetic"))
            print(
                "These pieces are synthetic, so their genres mean little. "
                "For real music: make run MUSIC=FOLDER\n"
            )
        return run(Target(embedded=Settings(data=Path(folder, "data"))), _tour, music)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
