# Needs the secrets stripe:url and stripe:key.
action_name: get_charge
kind: http
http_method: GET
url: orgconfig:stripe:url/v1/charges/{{charge}}
headers:
  Authorization: Bearer orgconfig:stripe:key
---
action_name: refund_charge
description: Refunds the charge in full.
kind: http
http_method: POST
url: orgconfig:stripe:url/v1/refunds
content_type: application/x-www-form-urlencoded
headers:
  Authorization: Bearer orgconfig:stripe:key
parameters:
  type: object
  properties:
    charge: { type: string }
    amount: { type: integer }
    reason: { type: string, enum: [fraudulent, duplicate, requested_by_customer] }
  required: [charge, amount, reason]
# Amounts are in cents: over $100, a person decides.
approval:
  when: { greaterThan: ["@args.amount", 10000] }
