title: "Exact Bayes: Correlation, Regression and Variance Components"
author: The Exact Bayes contributors
copyright: "2027"

execute:
  # Inline execution is what lets {eval} put computed numbers in the prose.
  execute_notebooks: inline
  run_in_temp: true
  timeout: 300
  stderr_output: severe

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

# The extension finds the repository, and makes the Binder links.
repository: {url: ""}

latex:
  latex_engine: xelatex
  # exactbayes_tools.publishing.pdf arranges the PDF.
  use_jupyterbook_latex: false
  latex_documents: {targetname: book.tex}

bibtex_bibfiles:
  - chapters/references.bib

sphinx:
  recursive_update: true
  config:
    # Jupyter Book's own list includes Thebe, whose script fails on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx-mathjax-offline
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_exercise
      - sphinx_external_toc
      - sphinxcontrib.bibtex
      - exactbayes_tools.publishing.extension
      - exactbayes_tools.publishing.pdf
    include_patterns: ["chapters/*.md"]
    html_static_path: [chapters/_static]
    html_css_files: [book.css, folds.css, access.css, phone.css, print.css]
    # formulas.js holds MathJax's settings, so it comes before MathJax, which has priority 500.
    html_js_files: [[places.js, {priority: 400}], [formulas.js, {priority: 400}], book.js]
    myst_update_mathjax: false
    templates_path: [chapters/_templates]
    html_favicon: chapters/_static/favicon.svg
    html_additional_pages: {index: redirect.html}
    # Without this the theme logs an error on a reader's first visit.
    html_context: {default_mode: auto}
    bibtex_reference_style: exactbayes
    bibtex_default_style: exactbayes
    nb_eval_name_regex: ".+"
    nb_execution_raise_on_error: true
    nb_execution_show_tb: true
    exercise_style: solution_follow_exercise
    numfig: true
    autodoc_member_order: bysource
    autodoc_typehints: none
    add_module_names: false
    default_role: py:obj
    napoleon_use_rtype: false
    # Otherwise parameters that are described together each get a copy of the description.
    napoleon_use_param: false
    today_fmt: "%B %Y"
    math_numfig: true
    html_theme_options:
      # Without this the theme's menu button is dead on a phone.
      navbar_persistent: []
    latex_additional_files: [chapters/_static/book.sty]
    latex_domain_indices: false
    latex_use_xindy: false
    latex_elements:
      papersize: a4paper
      pointsize: 11pt
      extraclassoptions: openany
      # A figure that does not fit waits for the next page, and the text fills the gap.
      figure_align: "!ht"
      fncychap: ""
      fontpkg: |
        \setmainfont{FreeSerif}[Extension=.otf, ItalicFont=*Italic, BoldFont=*Bold, BoldItalicFont=*BoldItalic]
        \setsansfont{FreeSans}[Extension=.otf, ItalicFont=*Oblique, BoldFont=*Bold, BoldItalicFont=*BoldOblique]
        \setmonofont{DejaVu Sans Mono}[Scale=0.82, HyphenChar=None]
      preamble: \usepackage{book}
      sphinxsetup: verbatimforcewraps=true
      tableofcontents: \renewcommand{\contentsname}{Contents}\sphinxtableofcontents
