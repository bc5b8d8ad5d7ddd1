"""Keeps a span from starting or ending inside what a person sees as one letter."""

_FIRST_COMBINING_MARK = "\u0300"  # Two characters below it never join, except for CR and LF.


def whole_graphemes(text: str, start: int, end: int) -> tuple[int, int]:
    """Widens `[start, end)` to whole grapheme clusters, as Unicode's annex 29 defines them.

    A letter with its accents or vowel signs is one cluster, and so is a joined emoji or a flag.
    """
    if start == end:
        return start, end
    while _is_inside_cluster(text, start):
        start -= 1
    while _is_inside_cluster(text, end):
        end += 1
    return start, end


def _is_inside_cluster(text: str, offset: int) -> bool:
    if not 0 < offset < len(text):
        return False
    neighbours = text[offset - 1 : offset + 1]
    if max(neighbours) < _FIRST_COMBINING_MARK:
        return neighbours == "\r\n"
    import regex  # Most English answers never get here, and do not wait for this import.

    # The match also looks at the text before `pos`, which the rules for flags and emoji need.
    return regex.match(r"\X", text, pos=offset - 1, endpos=offset + 1).end() > offset
