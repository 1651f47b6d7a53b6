"""Draws the figures beside the peers as bars, in SVG."""

from benchmarks.field import RIVALS
from benchmarks.measures.beside_peers import FIRST_TOKEN, LATENCY, RATE, TOKEN_CPU
from benchmarks.results import Results

PANEL_WIDTH, PANEL_HEIGHT, LABEL, BAR, ROW = 450, 200, 150, 240, 22
OURS, PEER, INK = "#2563eb", "#b4bcc8", "#1f2933"


def draw(results: Results) -> str:
    panels = []
    for at, measure in enumerate((LATENCY, RATE, FIRST_TOKEN, TOKEN_CPU)):
        corner = f"{at % 2 * PANEL_WIDTH} {at // 2 * PANEL_HEIGHT}"
        panels.append(f'<g transform="translate({corner})">{_panel(measure, results)}</g>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {2 * PANEL_WIDTH} {2 * PANEL_HEIGHT}" '
        f'font-family="sans-serif" font-size="12" fill="{INK}">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(panels) + "\n</svg>\n"
    )


def _panel(measure: str, results: Results) -> str:
    row, better = results.figures[measure], "higher" if measure == RATE else "lower"
    longest = max(row[name] for engine, rivals in RIVALS.items() for name in (engine, *rivals))
    shapes = [f'<text x="12" y="24"><tspan font-weight="bold">{measure}</tspan> ({better} is better)</text>']
    top = 38
    for engine, rivals in RIVALS.items():
        for name in (engine, *rivals):
            label, colour = (f"ours, on {name}", OURS) if name == engine else (name, PEER)
            width = BAR * row[name] / longest
            shapes += [
                f'<text x="{LABEL - 8}" y="{top + 12}" text-anchor="end">{label}</text>',
                f'<rect x="{LABEL}" y="{top}" width="{width:.1f}" height="16" fill="{colour}"/>',
                f'<text x="{LABEL + width + 6:.1f}" y="{top + 12}">{row[name]:,.0f}</text>',
            ]
            top += ROW
        top += 12
    return "\n".join(shapes)
