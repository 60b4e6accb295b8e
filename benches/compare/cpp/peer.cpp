// The C entry points that all peers share.
#include "peer.h"

extern "C" {
void peer_enter(Peer* peer, Callback turn, void* context) noexcept { peer->enter(turn, context); }
void peer_launch(Peer* peer) noexcept { peer->launch(); }
void peer_free(Peer* peer) noexcept { delete peer; }
}
