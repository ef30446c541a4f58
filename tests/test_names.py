from tonearm_server.names import genre_key


def test_spellings_of_one_genre_share_a_key():
    dashed = ["Hip-Hop", "Hip\u2011Hop", "hip \u2013 hop", "hip\u2014hop", "\uff28ip\uff0d\uff28op"]
    assert set(map(genre_key, [*dashed, " hip\xa0hop", "hip\thop", "HIP_HOP"])) == {"hiphop"}
    assert genre_key("Forro\u0301") == genre_key("FORRÓ") != genre_key("forro")
