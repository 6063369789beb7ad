# Three nodes on one machine. docs/install.md has the steps that make the ledger, once. Nothing
# here runs "init": a node whose volume is empty stops, unless it is given an invite.
name: ledger

x-node: &node
  build: ..
  image: ledgerd
  restart: unless-stopped

services:
  ledger-1:
    <<: *node
    hostname: ledger-1
    environment: {LEDGERD_JOIN: "${INVITE:-}"}
    ports: ["127.0.0.1:7420:7420"]
    volumes: ["ledger-1:/data"]
  ledger-2:
    <<: *node
    hostname: ledger-2
    environment: {LEDGERD_JOIN: "${INVITE:-}"}
    ports: ["127.0.0.1:7430:7420"]
    volumes: ["ledger-2:/data"]
  ledger-3:
    <<: *node
    hostname: ledger-3
    environment: {LEDGERD_JOIN: "${INVITE:-}"}
    ports: ["127.0.0.1:7440:7420"]
    volumes: ["ledger-3:/data"]

volumes:
  ledger-1:
  ledger-2:
  ledger-3:
