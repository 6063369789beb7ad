package gate

import (
	"hash/maphash"
	"slices"
	"sync"
)

const (
	// generationBytes bounds each half of the memory.
	generationBytes = 8 << 20
	entryBytes      = 64
	stringBytes     = 16
)

// memory holds what the gate has lately seen of tasks: the messages that went into each, and the
// labels with which each output left. It keeps a later turn from tainting the outputs of an earlier
// one. Forgetting loses no label, since the ledger has those of the task.
type memory struct {
	seed maphash.Seed

	mu         sync.Mutex
	young, old map[memoryKey][]string
	youngBytes int
}

// A memoryKey holds hashes under a secret seed. That of a task's inputs has no output.
type memoryKey struct{ task, output uint64 }

func newMemory() *memory { return &memory{seed: maphash.MakeSeed(), young: map[memoryKey][]string{}} }

// inputsOf lists the messages that went into a task, after adding one unless it is "".
func (m *memory) inputsOf(taskID, added string) []string {
	key := memoryKey{task: maphash.String(m.seed, taskID)}
	m.mu.Lock()
	defer m.mu.Unlock()
	inputs, _ := m.get(key)
	if added != "" && !slices.Contains(inputs, added) {
		inputs = append(slices.Clip(inputs), added)
		m.put(key, inputs)
	}
	return inputs
}

func (m *memory) keyOf(o *object) memoryKey {
	return memoryKey{maphash.String(m.seed, o.taskID), maphash.Bytes(m.seed, o.text) | 1}
}

func (m *memory) remember(o *object) {
	key := m.keyOf(o)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.put(key, o.labels)
}

func (m *memory) recall(o *object) (labels []string, ok bool) {
	key := m.keyOf(o)
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.get(key)
}

func (m *memory) get(key memoryKey) ([]string, bool) {
	list, ok := m.young[key]
	if !ok {
		list, ok = m.old[key]
	}
	return list, ok
}

func (m *memory) put(key memoryKey, list []string) {
	if m.youngBytes > generationBytes {
		m.young, m.old, m.youngBytes = map[memoryKey][]string{}, m.young, 0
	}
	m.young[key] = list
	m.youngBytes += entryBytes
	for _, s := range list {
		m.youngBytes += stringBytes + len(s)
	}
}
