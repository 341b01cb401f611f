"""Draws the defects caught against time, as SVG."""

import math

WIDTH, HEIGHT = 720, 380
LEFT, RIGHT, TOP, BOTTOM = 56, 590, 24, 326
FIRST_SECOND = 0.01
COLOURS = ["#0072b2", "#d55e00", "#009e73"]


def steps(curves: dict[str, list[float]], seeds: int, defects: int, seconds: float) -> str:
    """Each curve is the rising times of a tool's catches, over all seeds."""

    def x(time: float) -> float:
        share = math.log(max(time, FIRST_SECOND) / FIRST_SECOND) / math.log(seconds / FIRST_SECOND)
        return round(LEFT + share * (RIGHT - LEFT), 1)

    def y(count: float) -> float:
        return round(BOTTOM - count / defects * (BOTTOM - TOP), 1)

    def text(left: float, top: float, words: object, anchor: str, colour: str = "#333") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{words}</text>'

    shapes = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>']
    for count in range(0, defects + 1, 5):
        shapes.append(f'<path d="M{LEFT} {y(count)}H{RIGHT}" stroke="#ddd"/>')
        shapes.append(text(LEFT - 8, y(count) + 4, count, "end"))
    for time in [FIRST_SECOND, 0.1, 1, 10, seconds]:
        shapes.append(f'<path d="M{x(time)} {TOP}V{BOTTOM}" stroke="#ddd"/>')
        shapes.append(text(x(time), BOTTOM + 18, time, "middle"))
    for (tool, times), colour in zip(curves.items(), COLOURS, strict=True):
        stairs = "".join(f"H{x(time)}V{y(n / seeds)}" for n, time in enumerate(times, 1))
        line = f'd="M{LEFT} {BOTTOM}{stairs}H{RIGHT}" fill="none" stroke-width="2.5"'
        shapes.append(f'<path {line} stroke="{colour}"/>')
        mean = len(times) / seeds
        shapes.append(text(RIGHT + 8, y(mean) + 4, f"{tool} {mean:.3g}", "start", colour))
    shapes.append(text((LEFT + RIGHT) / 2, HEIGHT - 12, "seconds (logarithmic)", "middle"))
    label = text(-(TOP + BOTTOM) / 2, 18, f"defects caught, mean of {seeds} seeds", "middle")
    shapes.append(f'<g transform="rotate(-90)">{label}</g>')
    frame = (
        f'viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" font-family="sans-serif" font-size="13"'
    )
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])
