# The base of both builds. build.py adds the language, the folders and the navigation.
site_name: Blocklab
strict: true
not_in_nav: /notebooks/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  favicon: assets/icon.svg
  icon:
    logo: material/layers-triple
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.follow]
  palette: # each toggle's name is a key of words.toml
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: indigo
      accent: indigo
      toggle: { icon: material/weather-night, name: to_dark }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: indigo
      accent: indigo
      toggle: { icon: material/weather-sunny, name: to_light }

extra:
  scope: / # both languages and the server's own pages share the choice of palette
  alternate: true # shows partials/alternate.html; a list would also make every page fetch the sitemaps
  generator: false

extra_css: [assets/course.css, /static/desk.css]
extra_javascript: [assets/access.js, assets/language.js, { path: /static/desk.js, type: module }]

plugins:
  search:
    lang: en
    # jieba puts \u200b between Chinese words.
    separator: '[\s\u200b\u3000\-,:;!?=()\[\]"/、。，．？！；：（）“”《》]+|\.(?!\d)'
    pipeline: [stopWordFilter] # queries match by prefix, so a stemmed index would miss "gradients"
  mkdocs-jupyter:
    include: ["*.ipynb"]
    ignore: ["*.md"]
    include_source: true
    cache: false # notebook_hook.py has one that builds can share

markdown_extensions:
  - admonition
  - attr_list
  - def_list
  - footnotes
  - md_in_html
  - tables
  - toc: { permalink: true }
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.superfences
