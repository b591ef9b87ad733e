package e2e

// CloseIdleConnections hangs up on every server, each of which keeps a goroutine for an open connection.
func CloseIdleConnections() { client.CloseIdleConnections() }
