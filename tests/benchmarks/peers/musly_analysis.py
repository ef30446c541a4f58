"""pymusly's analysis of a file. Its wheels have no decoder, so it calls ffmpeg."""

import pymusly

from tests.benchmarks.peers.answering import answer_with_seconds

if __name__ == "__main__":
    jukebox = pymusly.MuslyJukebox()

    def analyse(path, whole_track=False):
        # The middle 30 s, or in a long track those from 48 s on. A length of 0 is all of it.
        return jukebox.track_from_audiofile(path, 0 if whole_track else 30, -48)

    answer_with_seconds(analyse)
