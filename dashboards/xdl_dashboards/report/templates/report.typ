// Draws the blocks of `blocks.py` as PDF. Their strings are data here, and are never evaluated.
#let doc = json("document.json")

#let (ink, grey, rule, blue, amber) = ("#1d2530", "#586270", "#dde2e8", "#0072b2", "#e69f00").map(rgb)
// The edge and background colours of a severity or a status.
#let tone(name) = {
  if name in ("critical", "failed", "flagged") { (rgb("#a82a00"), rgb("#ffe1cf")) }
  else if name == "warning" { (amber, rgb("#ffe9a8")) }
  else if name in ("passed", "resolved") { (blue, rgb("#d9edf8")) }
  else { (rgb("#8a93a0"), rgb("#e9edf1")) }
}
#let quiet(body) = text(size: 7.6pt, fill: grey, weight: "regular", body)

#set document(title: doc.kind_of_report + ": " + doc.title)
#set page(paper: "a4", margin: (x: 18mm, top: 18mm, bottom: 20mm))
#set text(font: "DejaVu Sans", size: 8.6pt, fill: ink, lang: "en", ligatures: false)
#set par(leading: 0.6em, spacing: 0.9em)
#show heading: set block(above: 2em, below: 1em)
#show heading: set text(size: 12.5pt)
// Let a long name wrap without adding a hyphen or an invisible character to it.
#show regex("[!-~]{24,}"): it => it.text.matches(regex("[^_/.]{1,12}[_/.]?|.")).map(m => box(m.text)).join()

#let inline(part) = {
  if type(part) == str { return part }
  if type(part) == array { return part.map(inline).join() }
  let (style, target) = (part.style, part.target)
  if style == "break" { linebreak() }
  else if style == "bold" { strong(part.text) }
  else if style == "quiet" { quiet(part.text) }
  else if style == "hash" { text(font: "DejaVu Sans Mono", size: 7pt, part.text) }
  else if style == "code" { highlight(fill: rgb("#f0f3f6"), extent: 1pt, part.text) }
  else if style == "link" { link(label(target), text(fill: blue, part.text)) }
  else if style == "heat" { highlight(fill: blue.transparentize(100% - 12% * int(target.split("level-").last())), part.text) }
  else if style == "badge" {
    let (edge, wash) = tone(target)
    let (back, front) = if target in ("critical", "failed") { (edge, white) } else { (wash, ink) }
    box(fill: back, radius: 5pt, inset: (x: 4pt), outset: (y: 2.2pt), text(7pt, front, weight: "bold", part.text))
  } else {
    let (wash, stroke) = if style == "for" { (rgb("#c4e3f6"), 1pt + blue) }
      else { (rgb("#ffe3a3"), (paint: rgb("#9a6a00"), thickness: 1pt, dash: "dotted")) }
    highlight(fill: wash, underline(stroke: stroke, offset: 2pt, evade: false, part.text))
  }
}

#let paragraph(item) = {
  let (body, style) = (inline(item.text), item.style)
  if style == "heading" { block(above: 1.7em, sticky: true, text(10pt, strong(body))) }
  else if style == "quiet" { block(quiet(body)) }
  else if style == "point" { block(spacing: 0.75em, list(body)) }
  else if style == "plain" { block(body) }
  else { block(width: 100%, inset: 5pt, radius: 2pt, fill: rgb(if style == "caveat" { "#fff6dd" } else { "#f6f8fa" }), text(7.8pt, body)) }
}

// Column widths: short columns get what they need, if there is room, and long ones share the rest.
#let widths(lengths, room) = {
  let needs = lengths.map(n => n * 4.9pt + 14pt)
  let short = lengths.zip(needs).filter(((n, _)) => n <= 26).map(pair => pair.last()).sum(default: 0pt)
  let long = lengths.filter(n => n > 26).len()
  if long == 0 or short + long * 80pt > room { return lengths.map(n => (calc.min(n, 40) + 3) * 1fr) }
  lengths.zip(needs).map(((n, need)) => if n <= 26 { need } else { calc.sqrt(calc.min(n, 250)) * 1fr })
}

#let draw-table(item, room, has-note) = {
  set text(size: 7.8pt)
  let follows-number(x) = x > 0 and item.is_number.at(x - 1) and not item.is_number.at(x)
  let drawn = table(
    columns: widths(item.lengths, room),
    align: (x, y) => (if item.is_number.at(x) { right } else { left }) + (if y == 0 { bottom } else { top }),
    stroke: (bottom: 0.5pt + rule, rest: none),
    inset: (x, y) => (left: if follows-number(x) { 12pt } else { 4pt }, right: 4pt, y: 4.5pt),
    table.header(..item.columns.map(title => text(7pt, grey, strong(title)))),
    ..item.rows.map(row => row.map(cell => table.cell(breakable: false, inline(cell)))).flatten(),
  )
  // A short table stays on one page, with its note.
  context {
    let is-long = measure(drawn, width: room).height > 115mm
    block(breakable: is-long, sticky: has-note and not is-long, drawn)
  }
}

#let bars(item) = grid(
  columns: (1fr, 48pt, auto), column-gutter: 4pt, row-gutter: 4pt, align: (left + horizon, horizon, right + horizon),
  ..item.rows.map(((name, length, figure)) => (
    text(7.3pt, name),
    box(width: 100%, height: 5.5pt, {
      place(dx: 50%, dy: -2pt, line(angle: 90deg, length: 9.5pt, stroke: 0.5pt + rule))
      place(dx: 50% + calc.min(length, 0) * 50%, rect(width: calc.abs(length) * 50%, height: 100%, fill: if length > 0 { blue } else { amber }))
    }),
    text(7.3pt, figure),
  )).flatten(),
)

#let draw(blocks, room: 174mm) = for (index, item) in blocks.enumerate() {
  let (kind, next) = (item.kind, blocks.at(index + 1, default: (kind: none)))
  // Keep an introduction on the page of what it introduces, and a chart on that of its caption or table.
  let is-legend = kind == "Paragraph" and index == 1 and item.style == "quiet" and next.kind == "Table"
  if is-legend or kind == "Paragraph" and (index == 0 and next.kind != none or item.style == "quiet" and next.at("style", default: none) == "passage") { block(sticky: true, paragraph(item)) }
  else if kind == "Paragraph" { paragraph(item) }
  else if kind == "Table" { draw-table(item, room, next.at("style", default: none) == "quiet") }
  else if kind == "Bars" { bars(item) }
  else if kind == "Chart" {
    let chart = image.with(bytes(item.drawing.wide), format: "svg", alt: item.description)
    context block(sticky: next.kind == "Table" or next.at("style", default: none) == "quiet", chart(width: calc.min(0.8 * measure(chart()).width, room)))
  } else if kind == "Banner" {
    let (edge, wash) = tone(item.tone)
    block(width: 100%, spacing: 1.6em, inset: 11pt, fill: wash, stroke: (left: 5pt + edge), {
      block(text(15pt, strong(item.title)))
      item.text
    })
  } else if kind == "Facts" {
    block(spacing: 1.1em, grid(columns: (82pt, 1fr), row-gutter: 7pt, ..item.rows.map(((name, value)) => (text(grey, name), inline(value))).flatten()))
  } else if kind == "Pictures" {
    let count = calc.max(1, item.pictures.len())
    grid(columns: (calc.min(90pt, (room + 3pt) / count - 3pt),) * count, gutter: 3pt, ..item.pictures.map(picture => {
      image(picture.file, width: 100%, alt: picture.caption)
      block(above: 3pt, text(6.3pt, grey, picture.caption))
    }))
  } else if kind == "Card" {
    let edge = if item.tone in ("critical", "warning") { 3pt + tone(item.tone).first() } else { 0.5pt + rule }
    let card(breakable) = block(width: 100%, inset: 8pt, radius: 3pt, stroke: (left: edge, rest: 0.5pt + rule), breakable: breakable, {
      block(sticky: true, if item.id != "" { [#metadata(none) #label(item.id)] } + strong(inline(item.title)))
      draw(item.blocks, room: room - 16pt)
    })
    context card(measure(card(true), width: room).height > 130mm)
  } else if kind == "Grid" {
    for pair in item.cards.chunks(2) {
      let each = if item.cards.len() == 1 { room } else { (room - 6pt) / 2 }
      grid(columns: (each,) * pair.len(), gutter: 6pt, ..pair.map(card => draw((card,), room: each)))
    }
  } else if kind == "Fold" {
    // One that has an id is a section, which a page on the screen keeps folded.
    if item.id != "" { [#paragraph((text: item.title, style: "heading")) #label(item.id)] }
    if item.is_printed or item.id != "" { draw(item.blocks, room: room) }
  } else if kind == "Signatures" {
    block(breakable: false, table(
      columns: (1fr,) * (item.columns.len() + 1), rows: (auto, 34pt), align: bottom,
      stroke: (bottom: 0.5pt + grey, rest: none),
      [], ..item.columns.map(quiet), ..item.roles.map(role => (role, ..item.columns.map(_ => []))).flatten(),
    ))
  }
}

#let opening(doc) = {
  block(quiet(doc.kind_of_report))
  block(text(20pt, strong(doc.title)))
  block(text(grey, doc.subtitle))
  draw(doc.opening)
}

#let with-footer(doc, body) = page(body, footer: context {
  set text(size: 6.5pt, fill: grey)
  doc.footer + h(1fr) + counter(page).display("1 / 1", both: true)
})

#let is-divider(section) = section.id.ends-with("appendices")

#let pages(doc) = {
  // The summary is scaled down if it would not fit on one page.
  layout(size => {
    let summary(factor) = block(width: size.width / factor, opening(doc))
    let fits(factor) = factor * measure(summary(factor)).height < 0.99 * size.height
    let factor = (1, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6).find(fits)
    let factor = if factor == none { 0.5 } else { factor }
    place(top + left, scale(factor * 100%, origin: top + left, summary(factor)))
  })
  pagebreak()

  block(text(12.5pt, strong[Contents]))
  let split = doc.sections.position(is-divider)
  let halves = if split == none { (doc.sections,) } else { (doc.sections.slice(0, split), doc.sections.slice(split + 1)) }
  grid(columns: (1fr, 1fr), gutter: 24pt, ..halves.map(half => {
    for item in half {
      let page = context str(counter(page).at(label(item.id)).first())
      block(spacing: 0.75em, link(label(item.id), item.title + box(width: 1fr, inset: (x: 3pt), text(grey, repeat[.])) + page))
    }
  }))

  for item in doc.sections {
    if is-divider(item) { pagebreak(weak: true) }
    [#heading(bookmarked: true, item.title + if item.badge != none { h(6pt) + inline(item.badge) }) #label(item.id)]
    draw(item.blocks)
  }
}

// An inventory has no sections, and takes as many pages as it needs.
#with-footer(doc, if doc.sections == () { opening(doc) } else { pages(doc) })
#for part in doc.parts {
  with-footer(part, {
    place(hide[#heading(part.title) #label(part.id)])  // a bookmark, with the sections under it
    set heading(offset: 1)
    pages(part)
  })
}
