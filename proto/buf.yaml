version: v2
lint:
  use: [STANDARD, COMMENTS]
  # Google's API guidelines have methods return the resource itself, and share messages.
  except:
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use: [FILE]
