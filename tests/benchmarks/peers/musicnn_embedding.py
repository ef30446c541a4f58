"""The mean of musicnn's penultimate layer over a file."""

from tests.benchmarks.peers.answering import answer
from tests.benchmarks.peers.musicnn_tags import load

if __name__ == "__main__":
    embed = load(lambda layers: layers[-1])
    answer(lambda path: embed(path).tolist())
