version: v2
modules:
  - path: .
lint:
  use: [MINIMAL]
  except: [PACKAGE_DIRECTORY_MATCH]
