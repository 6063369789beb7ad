package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/replay-ledger/ledgerd/ledger"
)

type initCommand struct {
	Data string `required:"" placeholder:"DIR" help:"An empty or new folder."`
}

func (c *initCommand) Run() error {
	if _, err := ledger.Init(c.Data); err != nil {
		return err
	}
	fmt.Printf("Made a new ledger. Its admin token is in %s.\nNext: ledgerd serve --data %s\n",
		filepath.Join(c.Data, ledger.AdminTokenFile), c.Data)
	return nil
}

type restoreCommand struct {
	Data   string `required:"" placeholder:"DIR" help:"An empty or new folder."`
	Backup string `arg:"" help:"A file from ledgerctl backup, - for standard input, or the folder of a stopped node."`
}

func (c *restoreCommand) Run() error {
	if err := c.restore(); err != nil {
		return err
	}
	fmt.Printf("Restored the ledger as a new epoch, with a new CA. Its only token is the new one in %s.\n"+
		"Next: make sure that the old cluster is stopped, run ledgerd serve --data %s, and then ledgerctl resume.\n",
		filepath.Join(c.Data, ledger.AdminTokenFile), c.Data)
	return nil
}

func (c *restoreCommand) restore() (err error) {
	source := os.Stdin
	if c.Backup != "-" {
		if source, err = os.Open(c.Backup); err != nil {
			return err
		}
		defer source.Close()
	}
	if info, statErr := source.Stat(); statErr == nil && info.IsDir() {
		_, err = ledger.RestoreFolder(c.Data, c.Backup)
	} else {
		_, err = ledger.Restore(c.Data, source)
	}
	return err
}

type checkCommand struct {
	Data string `required:"" placeholder:"DIR" help:"The folder of a stopped node."`
}

func (c *checkCommand) Run() error {
	checked, err := ledger.Check(c.Data)
	if err != nil {
		return err
	}
	fmt.Printf("Node %s is sound. It holds the ledger through entry %d.\n", checked.ID, max(checked.Applied, checked.LastEntry))
	return nil
}

type adminTokenCommand struct {
	Data string `required:"" placeholder:"DIR" help:"The folder of a running node."`
	Raft string `default:"127.0.0.1:7421" help:"Where that node listens for other nodes."`
	Name string `arg:"" help:"A name for the new token."`
}

func (c *adminTokenCommand) Run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	token, err := ledger.RecoverAdmin(ctx, c.Data, c.Raft, c.Name)
	if err != nil {
		return err
	}
	fmt.Println(token)
	return nil
}
