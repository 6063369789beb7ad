package ledger

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/pki"
	"github.com/replay-ledger/ledgerd/ledger/internal/peer"
)

// Files in a data folder, beside the Raft log and the state.
const (
	AdminTokenFile = "admin.token"
	CAFile         = "ca.pem"
	// identityFile is written last. A folder without it holds no ledger.
	identityFile = "node.json"
	// joiningFile holds the id of a node whose join has not finished.
	joiningFile = "joining"
)

// folderFormat is the version of the data folder's layout.
const folderFormat = 1

// ErrNoLedger says that a folder has not been filled by Init, Restore or Join.
var ErrNoLedger = errors.New("there is no ledger here. To start a new one, run ledgerd init; to add or replace a node, " +
	"run ledgerd serve --join with an invite. serve never creates a ledger, since an empty one would accept every replay")

// identity is who a node is, and which cluster it belongs to.
type identity struct {
	Format   int        `json:"format"`
	ID       string     `json:"id"`
	CA       pki.Stored `json:"ca"`
	Checksum string     `json:"checksum"`
}

func newNodeID() string { return strings.ToLower(rand.Text()[:8]) }

func (i identity) checksum() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s %x %x", i.Format, i.ID, i.CA.Certificate, i.CA.Key))
	return hex.EncodeToString(sum[:])
}

func (i identity) credentials() (*pki.Authority, peer.Dialer, error) {
	ca, err := i.CA.Load()
	if err != nil {
		return nil, peer.Dialer{}, err
	}
	cert, err := ca.PeerCertificate(i.ID)
	return ca, peer.Dialer{CA: i.CA.Fingerprint(), Certificate: cert}, err
}

func loadIdentity(dir string) (i identity, err error) {
	text, err := os.ReadFile(filepath.Join(dir, identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		return i, ErrNoLedger
	}
	if err != nil {
		return i, err
	}
	err = json.Unmarshal(text, &i)
	switch {
	case i.Format > folderFormat:
		return i, fmt.Errorf("the folder has format %d and this build reads up to %d: %w", i.Format, folderFormat, fsm.ErrNewer)
	case err != nil || i.Checksum != i.checksum():
		return i, fmt.Errorf("%w: %s fails its checksum", ErrDamaged, identityFile)
	}
	return i, nil
}

// saveIdentity completes a folder.
func saveIdentity(dir, id string, ca pki.Stored) error {
	i := identity{Format: folderFormat, ID: id, CA: ca}
	i.Checksum = i.checksum()
	text, err := json.Marshal(i)
	if err != nil {
		return err
	}
	if err := writeFile(dir, CAFile, ca.PEM()); err != nil {
		return err
	}
	return writeFile(dir, identityFile, append(text, '\n'))
}

// contents lists a folder, less what a newly formatted volume comes with.
func contents(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if e.Name() != "lost+found" {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// claimFolder makes sure that dir exists, is empty and is private.
func claimFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	names, err := contents(dir)
	if err != nil {
		return err
	}
	if len(names) > 0 {
		return fmt.Errorf("%s is in use: it holds %q. Give an empty or new folder", dir, names[0])
	}
	return errors.Join(os.Chmod(dir, 0o700), syncPath(filepath.Dir(dir)))
}

// emptyFolder undoes the filling of a folder that claimFolder found empty.
func emptyFolder(dir string, except ...string) error {
	names, err := contents(dir)
	for _, name := range names {
		if !slices.Contains(except, name) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	return err
}

// writeFile writes a private file whole or not at all, and durably.
func writeFile(dir, name string, data []byte) error {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path+".tmp", data, 0o600); err != nil {
		return err
	}
	if err := syncPath(path + ".tmp"); err != nil {
		return err
	}
	if err := os.Rename(path+".tmp", path); err != nil {
		return err
	}
	return syncPath(dir)
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
