from spanreader.documents.formats.reading import read_document

FERRY = "The ferry leaves Bergen at noon, and reaches Stavanger in the evening. " * 3 + "It is red."
BUS = "The bus leaves Oslo at dawn, and reaches Trondheim late in the night. " * 3 + "It is blue."
TABLE = [["Port", "Fare"], ["Bergen", "40 euros"], ["Oslo", "55 euros"]]
ROWS = ["Port: Bergen | Fare: 40 euros", "Port: Oslo | Fare: 55 euros"]


def read(path, content=None):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_document(path)


def texts(document):
    assert document.problem is None
    return [passage.text for passage in document.passages]


def headed(document):
    return [(passage.heading, passage.text) for passage in document.passages]
