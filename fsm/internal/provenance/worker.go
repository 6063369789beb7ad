package provenance

import (
	"context"
	"fmt"
)

// sliceSteps is the work that the worker does in one turn, and so the most that an entry waits for.
const sliceSteps = 128

// worker spreads the changes that Append left in the queues.
type worker struct {
	stopping context.Context
	cancel   context.CancelFunc
	wake     chan struct{}
	done     chan struct{}
}

func (w *worker) stop() {
	w.cancel()
	<-w.done
}

func (l *Log) startWorker(fail func(error)) {
	w := &l.worker
	w.stopping, w.cancel = context.WithCancel(context.Background())
	w.wake, w.done = make(chan struct{}, 1), make(chan struct{})
	w.nudge()
	go func() {
		err := l.work()
		close(w.done) // first, since fail may close the log or never return
		if err != nil {
			fail(fmt.Errorf("spreading labels: %w", err))
		}
	}()
}

// nudge tells the worker that the queues may hold work.
func (w *worker) nudge() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (l *Log) work() error {
	for {
		select {
		case <-l.worker.wake:
		case <-l.worker.stopping.Done():
			return nil
		}
		select {
		case l.turn <- struct{}{}:
		case <-l.worker.stopping.Done():
			return nil
		}
		err := l.spreadSlice()
		<-l.turn
		if err != nil {
			return err
		}
	}
}

// spreadSlice commits one slice of work. The caller has the turn, so nothing is appended and
// uncommitted: the batch rests only on batches that Pebble has taken before it.
func (l *Log) spreadSlice() error {
	if l.index.progress.idle() {
		return nil
	}
	l.index.work(sliceSteps)
	b := l.db.NewBatch()
	defer b.Close()
	return l.publish(b, l.committed())
}
