# krew/package fills this in, and repeats the last entry for each archive.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: "@NAME@"
spec:
  version: "@VERSION@"
  homepage: "@HOMEPAGE@"
  shortDescription: Inspect Leases and recover stuck leader locks
  description: |
    Shows who holds each Lease, whether the holder is still renewing it, and
    what has become of the holder's Pod or Node. Follows handovers as they
    happen, explains why elections fail, and frees a stuck lock after
    confirmation.
  caveats: |
    To set up tab completion, run once:
      kubectl @NAME@ completion --install
  platforms:
    - selector:
        matchLabels:
          os: "@OS@"
          arch: "@ARCH@"
      uri: "@URI@"
      sha256: "@SHA256@"
      bin: "@BIN@"
