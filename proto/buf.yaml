version: v2
lint:
  use: [STANDARD, COMMENTS]
  # The service is sidelock.v1.Locks, as people type it in grpcurl.
  except: [SERVICE_SUFFIX]
