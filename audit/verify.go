package audit

import (
	"errors"
	"fmt"
)

// ErrFailed is wrapped by every error which means that the evidence does not hold. Other errors
// mean that it could not be judged.
var ErrFailed = errors.New("verification failed")

func failf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrFailed, fmt.Sprintf(format, args...))
}
