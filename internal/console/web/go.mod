// This file keeps the go command out of node_modules. There is no Go code here.
module github.com/replay-ledger/ledgerd/internal/console/web

go 1.27.0
