"""The English words that frame a question without saying what it is about."""

FUNCTION_WORDS = frozenset(
    "what which who whom whose when where why how many much do does did i me my we us our can "
    "should a an and are as at be by for from had has have if in is it of on or that the this to "
    "was were with".split()
)
