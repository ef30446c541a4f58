import hashlib


def test_an_analysis_names_its_file_and_agrees_with_a_classification(client, pieces):
    audio = (pieces / "beat-1.wav").read_bytes()
    analysis = client.analyse(audio)
    assert (analysis.sha256, analysis.size_bytes) == (hashlib.sha256(audio).hexdigest(), len(audio))
    assert analysis.classification.genre == client.classify(audio).genre
