# `cflib book` copies the sources to its output folder, runs the chapters, and builds there.
title: Collaborative Filtering, Recomputed
author: the cflib project, independently of the authors of its sources
copyright: ""
only_build_toc_files: true
exclude_patterns: [_build, ".*", "**/.*", "notebooks/*.py", editable]

execute:
  execute_notebooks: "off"  # papermill has run them

parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath]

sphinx:
  extra_extensions: [sphinx-mathjax-offline, sphinx.ext.autodoc, sphinx.ext.napoleon]
  config:
    language: en
    numfig: false  # chapters number their own figures, so that they do in JupyterLab too
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    nb_merge_streams: true
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_show_copyright: false
    html_copy_source: false
    html_theme_options:
      navbar_persistent: []  # otherwise the sidebar button is dead
      home_page_in_toc: true
      use_download_button: false  # each chapter links to its editable notebook instead
    default_role: literal
    autodoc_typehints: none
    autodoc_member_order: bysource
    napoleon_use_param: false
    napoleon_use_rtype: false
    strip_signature_backslash: true  # or a name such as chosen_ is read as a link
    napoleon_custom_sections: [[Attributes, params_style]]  # allows several names in one entry
    nitpick_ignore_regex: [["py:.*", ".*"]]  # docstrings describe types in words
