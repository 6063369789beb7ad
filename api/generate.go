// Package api holds the ledger's protobuf definitions. The generated code is committed; after
// changing a .proto file, run "go generate ./api".
package api

//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.76.0 generate
