"""Draws how many defects each tool catches, as SVG."""

WIDTH, ROW = 720, 34
LEFT, RIGHT, TOP = 210, 540, 40


def bars(title: str, defects: int, tools: list[tuple[str, int, int]]) -> str:
    """Each tool is its name, its catches, and the lines that its user writes."""

    def text(left: float, top: float, words: object, anchor: str = "start") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="#333">{words}</text>'

    def bar(top: float, count: int, colour: str) -> str:
        width = round(count / defects * (RIGHT - LEFT), 1)
        return f'<rect x="{LEFT}" y="{top}" width="{width}" height="22" fill="{colour}"/>'

    height = TOP + ROW * len(tools) + 6
    shapes = [f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>', text(LEFT, 24, title)]
    shapes.append(text(WIDTH - 12, 24, "lines to write", "end"))
    for index, (name, caught, lines) in enumerate(tools):
        top = TOP + ROW * index
        colour = "#0072b2" if name.startswith("blindgate") else "#d55e00"
        shapes += [bar(top, defects, "#eee"), bar(top, caught, colour)]
        shapes += [text(LEFT - 10, top + 16, name, "end"), text(RIGHT + 10, top + 16, caught)]
        shapes.append(text(WIDTH - 12, top + 16, lines, "end"))
    frame = (
        f'viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" font-family="sans-serif" font-size="14"'
    )
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])
