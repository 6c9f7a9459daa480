// Draws the blocks of `blocks.py`. Their strings are values here, and are never evaluated.
#let doc = json("document.json")

#let (ink, grey, rule, blue, amber) = ("#1d2530", "#586270", "#dde2e8", "#0072b2", "#e69f00").map(rgb)
#let tone(name) = {
  if name in ("critical", "failed", "flagged") { (rgb("#a82a00"), rgb("#ffe1cf")) }
  else if name == "warning" { (amber, rgb("#ffe9a8")) }
  else if name in ("passed", "resolved") { (blue, rgb("#d9edf8")) }
  else { (rgb("#8a93a0"), rgb("#e9edf1")) }
}
#let quiet(body) = text(size: 7.6pt, fill: grey, weight: "regular", body)

#set document(title: doc.kind_of_report + ": " + doc.title)
#set page(paper: "a4", margin: (x: 18mm, top: 18mm, bottom: 20mm), footer: context {
  set text(size: 6.5pt, fill: grey)
  doc.footer + h(1fr) + counter(page).display("1 / 1", both: true)
})
#set text(font: "DejaVu Sans", size: 8.6pt, fill: ink, lang: "en", ligatures: false)
#set par(leading: 0.6em, spacing: 0.9em)
#show heading: set block(above: 2em, below: 1em)
#show heading: set text(size: 12.5pt)
// A long name may break, without any character being added to it.
#show regex("[!-~]{24,}"): it => it.text.matches(regex("[^_/.]{1,12}[_/.]?|.")).map(m => box(m.text)).join()

#let words(part) = {
  if type(part) == str { return part }
  if type(part) == array { return part.map(words).join() }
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

#let paragraph(own) = {
  let (body, style) = (words(own.text), own.style)
  if style == "heading" { block(above: 1.7em, sticky: true, text(10pt, strong(body))) }
  else if style == "quiet" { block(quiet(body)) }
  else if style == "point" { block(spacing: 0.75em, list(body)) }
  else if style == "plain" { block(body) }
  else { block(width: 100%, inset: 5pt, radius: 2pt, fill: rgb(if style == "caveat" { "#fff6dd" } else { "#f6f8fa" }), text(7.8pt, body)) }
}

// Short columns get what they need, if there is room, and long ones share the rest.
#let widths(lengths, room) = {
  let needs = lengths.map(n => n * 4.7pt + 10pt)
  let short = lengths.zip(needs).filter(((n, _)) => n <= 26).map(pair => pair.last()).sum(default: 0pt)
  let long = lengths.filter(n => n > 26).len()
  if long == 0 or short + long * 80pt > room { return lengths.map(n => (calc.min(n, 40) + 3) * 1fr) }
  lengths.zip(needs).map(((n, need)) => if n <= 26 { need } else { calc.sqrt(calc.min(n, 250)) * 1fr })
}

#let tabulated(own, room) = {
  set text(size: 7.8pt)
  table(
    columns: widths(own.lengths, room),
    align: (x, y) => (if own.is_number.at(x) { right } else { left }) + (if y == 0 { bottom } else { top }),
    stroke: (bottom: 0.5pt + rule, rest: none),
    inset: (x: 4pt, y: 4.5pt),
    table.header(..own.columns.map(title => text(7pt, grey, strong(title)))),
    ..own.rows.map(row => row.map(cell => table.cell(breakable: false, words(cell)))).flatten(),
  )
}

#let bars(own) = grid(
  columns: (1fr, 48pt, auto), column-gutter: 4pt, row-gutter: 4pt, align: (left + horizon, horizon, right + horizon),
  ..own.rows.map(((name, length, figure)) => (
    text(7.3pt, name),
    box(width: 100%, height: 5.5pt, {
      place(dx: 50%, dy: -2pt, line(angle: 90deg, length: 9.5pt, stroke: 0.5pt + rule))
      place(dx: 50% + calc.min(length, 0) * 50%, rect(width: calc.abs(length) * 50%, height: 100%, fill: if length > 0 { blue } else { amber }))
    }),
    text(7.3pt, figure),
  )).flatten(),
)

#let draw(blocks, room: 174mm) = for (at, own) in blocks.enumerate() {
  let (kind, next) = (own.kind, blocks.at(at + 1, default: (kind: none)))
  // A lead stays on the page of what it introduces, and a chart on that of its gloss.
  if kind == "Paragraph" and (at == 0 and next.kind != none or own.style == "quiet" and next.at("style", default: none) == "passage") { block(sticky: true, paragraph(own)) }
  else if kind == "Paragraph" { paragraph(own) }
  else if kind == "Table" { tabulated(own, room) }
  else if kind == "Bars" { bars(own) }
  else if kind == "Chart" {
    let chart = image.with(bytes(own.svg), format: "svg", alt: own.description)
    context block(sticky: next.at("style", default: none) == "quiet", chart(width: calc.min(0.8 * measure(chart()).width, room)))
  } else if kind == "Banner" {
    let (edge, wash) = tone(own.tone)
    block(width: 100%, spacing: 1.6em, inset: 11pt, fill: wash, stroke: (left: 5pt + edge), {
      block(text(15pt, strong(own.title)))
      own.text
    })
  } else if kind == "Facts" {
    block(spacing: 1.4em, grid(columns: (80pt, 1fr), row-gutter: 7pt, ..own.rows.map(((name, value)) => (text(grey, name), words(value))).flatten()))
  } else if kind == "Pictures" {
    let count = calc.max(1, own.pictures.len())
    grid(columns: (calc.min(90pt, (room + 3pt) / count - 3pt),) * count, gutter: 3pt, ..own.pictures.map(picture => {
      image(picture.file, width: 100%, alt: picture.caption)
      block(above: 3pt, text(6.3pt, grey, picture.caption))
    }))
  } else if kind == "Card" {
    let edge = if own.tone in ("critical", "warning") { 3pt + tone(own.tone).first() } else { 0.5pt + rule }
    let card(breakable) = block(width: 100%, inset: 8pt, radius: 3pt, stroke: (left: edge, rest: 0.5pt + rule), breakable: breakable, {
      block(sticky: true, strong(words(own.title)))
      draw(own.blocks, room: room - 16pt)
    })
    context card(measure(card(true), width: room).height > 130mm)
  } else if kind == "Grid" {
    for pair in own.cards.chunks(2) {
      let each = if own.cards.len() == 1 { room } else { (room - 6pt) / 2 }
      grid(columns: (each,) * pair.len(), gutter: 6pt, ..pair.map(card => draw((card,), room: each)))
    }
  } else if kind == "Fold" {
    if own.is_printed { draw(own.blocks, room: room) }
  } else if kind == "Signatures" {
    block(breakable: false, table(
      columns: (1fr,) * (own.columns.len() + 1), rows: (auto, 34pt), align: bottom,
      stroke: (bottom: 0.5pt + grey, rest: none),
      [], ..own.columns.map(quiet), ..own.roles.map(role => (role, ..own.columns.map(_ => []))).flatten(),
    ))
  }
}

// The summary is one page, and shrinks if it must.
#layout(size => {
  let summary = block(width: size.width, {
    block(quiet(doc.kind_of_report))
    block(text(20pt, strong(doc.title)))
    block(text(grey, doc.subtitle))
    draw(doc.opening)
  })
  scale(calc.min(1, size.height / measure(summary).height * 0.99) * 100%, origin: top + left, reflow: true, summary)
})
#pagebreak(weak: true)

#block(text(12.5pt, strong[Contents]))
#grid(columns: (1fr, 1fr), gutter: 20pt, ..doc.sections.chunks(calc.ceil(doc.sections.len() / 2)).map(half => {
  for own in half {
    link(label(own.id), own.title + h(1fr) + context str(counter(page).at(label(own.id)).first()))
    linebreak()
  }
}))

#for own in doc.sections [
  #heading(bookmarked: true, own.title + if own.badge != none { h(6pt) + words(own.badge) }) #label(own.id)
  #draw(own.blocks)
]
