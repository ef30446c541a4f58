import numpy as np

from tonearm_server.names import artist_groups, genre_key


def test_spellings_of_one_genre_share_a_key():
    dashed = ["Hip-Hop", "Hip\u2011Hop", "hip \u2013 hop", "hip\u2014hop", "\uff28ip\uff0d\uff28op"]
    assert set(map(genre_key, [*dashed, " hip\xa0hop", "hip\thop", "HIP_HOP"])) == {"hiphop"}
    assert genre_key("Forro\u0301") == genre_key("FORRÓ") != genre_key("forro")


def test_an_unknown_artist_is_a_group_of_one_and_the_groups_keep_their_order():
    def numbers(**options):
        groups = artist_groups(["Zoë", "", "ZOË", "", "#1"], **options)
        return np.unique(groups, return_inverse=True)[1].tolist()

    assert numbers() == [3, 1, 3, 2, 0]
    assert numbers(unknown_last=True) == [1, 2, 1, 3, 0]
