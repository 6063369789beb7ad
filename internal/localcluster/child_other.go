//go:build !linux

package localcluster

import "syscall"

// ChildAttributes makes a child process die with its parent, where the system can.
func ChildAttributes() *syscall.SysProcAttr { return nil }
