"""The colours of all charts, from Okabe and Ito's palette for colour-blind readers."""

BLUE = "#0072b2"
VERMILION = "#d55e00"
GREEN = "#009e73"
GREY = "#8a93a0"
INK = "#1d2530"
LINE = "#dde2e8"
