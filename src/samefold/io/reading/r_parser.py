"""rdata's parser, taught to pass over what it does not know, since one such object would make a file unreadable.

Fitted models and functions hold them, and so may a data frame's attributes. The codes are those of
"Serialization Formats" in R Internals.
"""

import bz2
import gzip
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rdata.parser import DEFAULT_ALTREP_MAP, RObject, parse_data
from rdata.parser._parser import parse_r_object_info
from rdata.parser._xdr import ParserXDR

_COMPRESSIONS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZ": bz2.decompress,
    b"\xfd7": lzma.decompress,
}
_RAW, _PACKAGE, _NAMESPACE, _BASE_NAMESPACE, _UNBOUND, _NULL = 24, 248, 249, 250, 252, 254
_ALTREPS = {b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"], **DEFAULT_ALTREP_MAP}


def parse_r_file(path: Path) -> Any:
    content = path.read_bytes()
    content = _COMPRESSIONS.get(content[:2], bytes)(content)
    body = content[5:] if content.startswith(b"RDX") else content
    if not body.startswith(b"X\n"):  # saved as text
        return parse_data(content, altrep_constructor_dict=_ALTREPS)
    return _Parser(body[2:], expand_altrep=True, altrep_constructor_dict=_ALTREPS).parse_all()


class _Parser(ParserXDR):  # type: ignore[misc]
    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None
    ) -> Any:
        start = self.file.tell()
        # Within byte code, a pair's type has been read already.
        flags = 0 if info_int else self.parse_int()
        kind = flags & 255
        if kind in (_BASE_NAMESPACE, _UNBOUND):
            return RObject(parse_r_object_info(_NULL), None, None)
        if kind == _RAW:
            info, value = parse_r_object_info(flags), self.file.read(self.parse_int())
            return RObject(
                info,
                value,
                self.parse_R_object(reference_list, bytecode_rep_list) if info.attributes else None,
            )
        if kind == _PACKAGE:  # laid out as a namespace is
            self.file.seek(start + 3)
            self.file.write(bytes([_NAMESPACE]))
        self.file.seek(start)
        return super().parse_R_object(reference_list, bytecode_rep_list, info_int)
