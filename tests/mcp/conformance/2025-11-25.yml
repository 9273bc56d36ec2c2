server:
  # toolcell offers tools, and no prompts, resources, completions or log.
  - prompts-list
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image
  - resources-list
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  - completion-complete
  - resources-subscribe
  - resources-unsubscribe
  - logging-set-level
  # A plugin cannot speak to the client while it runs.
  - tools-call-with-logging
  - tools-call-with-progress
  - tools-call-sampling
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
