package ledger

import (
	"context"
	"errors"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/ledger/internal/peer"
)

// RecoverAdmin makes an admin token for someone who has lost theirs. Their right to it is that they
// can read the folder of the node that is running at raftAddress. It is recorded like any token.
func RecoverAdmin(ctx context.Context, dir, raftAddress, name string) (string, error) {
	identity, err := loadIdentity(dir)
	if err != nil {
		return "", explain(dir, err)
	}
	_, dialer, err := identity.credentials()
	if err != nil {
		return "", err
	}
	client := peer.NewClient(dialer, identity.ID)
	defer client.Close()
	secret := fsm.NewSecret()
	token := adminTokenNamed(name, secret)
	if err := token.Check(); err != nil {
		return "", err
	}
	var result fsm.Result
	if err := client.Call(ctx, raftAddress, "Peer.CreateToken", token, &result); err != nil {
		return "", err
	}
	if result.Code != fsm.Done {
		return "", errors.New(result.Detail)
	}
	return secret, nil
}
