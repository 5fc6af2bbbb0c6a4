"""Just enough DER to write and read messages that no library would make."""

INTEGER, BIT_STRING, OCTET_STRING, NULL, OBJECT = 2, 3, 4, 5, 6
UTF8_STRING, PRINTABLE_STRING, IA5_STRING, BMP_STRING = 12, 19, 22, 30
SEQUENCE, SET, CONTEXT_0 = 0x30, 0x31, 0xA0


def encode(tag, *parts):
    content = b"".join(parts)
    if len(content) < 128:
        return bytes([tag, len(content)]) + content
    return bytes([tag, 0x80 + len(length := _bytes_of(len(content)))]) + length + content


def sequence(*parts):
    return encode(SEQUENCE, *parts)


def integer(number):
    return encode(INTEGER, number.to_bytes(number.bit_length() // 8 + 1))


def oid(dotted):
    first, second, *rest = map(int, dotted.split("."))
    content = b""
    for arc in [40 * first + second, *rest]:
        shifts = range(7 * (max(arc.bit_length() - 1, 0) // 7), -1, -7)
        content += bytes(arc >> shift & 0x7F | (0x80 if shift else 0) for shift in shifts)
    return encode(OBJECT, content)


def content_of(element):
    header_size, length = _header(element)
    return element[header_size : header_size + length]


def children(element):
    """Returns the whole elements inside a constructed one."""
    rest = content_of(element)
    found = []
    while rest:
        size = sum(_header(rest))
        found.append(rest[:size])
        rest = rest[size:]
    return found


def _header(element):
    if element[1] < 128:
        return 2, element[1]
    size = 2 + element[1] - 0x80
    return size, int.from_bytes(element[2:size])


def _bytes_of(number):
    return number.to_bytes((number.bit_length() + 7) // 8)
