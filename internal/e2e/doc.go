// Package e2e holds the tests that drive real ledgerd and ledgerctl processes as users do. Tests
// that inject faults are in package faults.
package e2e
