//go:build !linux

package harness

// mountReadOnly needs Linux's mount namespaces.
func (*Call) mountReadOnly() {}
