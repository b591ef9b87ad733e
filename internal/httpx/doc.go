// Package httpx is the HTTP plumbing that the gateway and the operator's tools share: the transport, the parser of a
// server's URL, and in the folders below it a reader of event streams (sse), cheaper socket calls (quickconn), a shorter
// way for streams through HTTP/1.1 (direct) and the passing of a listening socket to another process (takeover).
//
// Of gasket's packages it may import only codec.
package httpx
