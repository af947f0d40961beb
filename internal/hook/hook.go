// Package hook answers the hooks that hosts call.
package hook

// Main answers `convene hook HOST EVENT`.
func Main([]string) {}
