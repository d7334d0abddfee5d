telemetry: off
extends: [recommended-strict]
rules:
  # The project states no licence.
  info-license: off
  info-license-strict: off
  # The probes have no 4xx. A cargo test checks the errors of all that is under /v1.
  operation-4xx-response: off
  no-invalid-schema-examples: error
  no-invalid-parameter-examples: error
