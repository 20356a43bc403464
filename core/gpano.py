"""GPano, the XMP that marks a picture as a sphere and says where a cropped one lies on it."""

import re
from collections.abc import Mapping

PLACING = "ProjectionType|(CroppedArea|FullPano).+Pixels|Pose(Pitch|Roll)Degrees"
VIEWING = "Pose.+Degrees|Initial.+"  # with the compass heading, which is not for publishing
_FIELD = re.compile(rb"""GPano:([A-Za-z]+)(?:=["']|>)\s*(equirectangular|-?[\d.]+)""")
_PACKET = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:GPano="http://ns.google.com/photos/1.0/panorama/"{}/>'
    "</rdf:RDF></x:xmpmeta>"
)


def read_gpano(data: bytes, names: str = PLACING) -> dict[str, str]:
    """Return the fields whose names match a pattern, from XMP or from a whole file."""
    fields: dict[str, str] = {}
    for name, value in _FIELD.findall(data):  # The first counts: a file may hold more pictures.
        fields.setdefault(name.decode(), value.decode())
    return {name: value for name, value in fields.items() if re.fullmatch(names, name)}


def write_gpano(fields: Mapping[str, object]) -> bytes:
    """Return XMP with those fields and nothing else."""
    return _PACKET.format("".join(f' GPano:{k}="{v}"' for k, v in fields.items())).encode()
