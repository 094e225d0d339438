//! The address with which a browser is started.
//!
//! Other users can read a process's arguments, so that address holds a ticket and not the token.
//! The ticket is exchanged for the token once. On Linux, where the browser keeps its arguments for
//! as long as it runs, the exchange also refuses another user's connection.

use std::net::SocketAddr;
use std::sync::{Mutex, PoisonError};

use axum::response::Redirect;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use subtle::ConstantTimeEq;

/// A ticket follows it.
pub(super) const PREFIX: &str = "/launch/";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// What the page shows first.
#[derive(Clone, Debug, PartialEq)]
pub enum FirstView {
    Runs,
    Run(String),
    /// The patterns of this batch.
    Batch(String),
}

impl FirstView {
    pub(super) fn path(&self) -> String {
        let encoded = |text| utf8_percent_encode(text, ESCAPED);
        match self {
            Self::Runs => "/".into(),
            Self::Run(id) => format!("/runs/{}", encoded(id)),
            Self::Batch(name) => format!("/patterns?batch={}", encoded(name)),
        }
    }
}

/// The one ticket that has not been exchanged yet.
#[derive(Default)]
pub(super) struct Launcher(Mutex<Option<Ticket>>);

pub(super) struct Ticket {
    pub secret: String,
    pub server: SocketAddr,
    /// The first view's address, with the token.
    pub destination: String,
}

impl Launcher {
    pub fn issue(&self, ticket: Ticket) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(ticket);
    }

    /// A refused browser is sent to the page without the token, which says what to do.
    pub fn exchange(&self, secret: &str, client: SocketAddr) -> Redirect {
        let is_valid = |ticket: &mut Ticket| {
            bool::from(ticket.secret.as_bytes().ct_eq(secret.as_bytes()))
                && (!cfg!(target_os = "linux")
                    || std::fs::read_to_string("/proc/net/tcp")
                        .is_ok_and(|sockets| is_same_user(&sockets, client, ticket.server)))
        };
        let ticket = self.0.lock().unwrap_or_else(PoisonError::into_inner).take_if(is_valid);
        Redirect::to(ticket.as_ref().map_or("/", |ticket| &ticket.destination))
    }
}

/// Whether one user has both ends of a connection in Linux's table of `sockets`. Root can read the
/// token anyway, and WSL relays a Windows browser as root.
fn is_same_user(sockets: &str, client: SocketAddr, server: SocketAddr) -> bool {
    const ESTABLISHED: &str = "01";
    let (SocketAddr::V4(client), SocketAddr::V4(server)) = (client, server) else { return false };
    let [client, server] = [client, server]
        .map(|end| format!("{:08X}:{:04X}", u32::from_ne_bytes(end.ip().octets()), end.port()));
    let owner = |local: &str, remote: &str| {
        sockets.lines().find_map(|line| {
            let fields: Vec<&str> = line.split_whitespace().collect();
            let user = *fields.get(7)?;
            (fields[1..4] == [local, remote, ESTABLISHED]).then_some(user)
        })
    };
    owner(&client, &server).is_some_and(|user| user == "0" || Some(user) == owner(&server, &client))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_endian = "little")]
    fn only_the_servers_own_user_and_root_are_let_in() {
        let sockets = "\
  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
   0: 0100007F:0050 0100007F:0001 01 00000000:00000000 00:00000000 00000000  1000        0 11
   1: 0100007F:0001 0100007F:0050 01 00000000:00000000 00:00000000 00000000  1000        0 12
   2: 0100007F:0050 0100007F:0002 01 00000000:00000000 00:00000000 00000000  1000        0 13
   3: 0100007F:0002 0100007F:0050 01 00000000:00000000 00:00000000 00000000  1001        0 14
   4: 0100007F:0003 0100007F:0050 01 00000000:00000000 00:00000000 00000000     0        0 15
   5: 0100007F:0004 0100007F:0050 05 00000000:00000000 00:00000000 00000000     0        0 0";
        let at = |port| SocketAddr::from(([127, 0, 0, 1], port));
        let admitted = [1, 2, 3, 4, 5].map(|port| is_same_user(sockets, at(port), at(80)));
        assert_eq!(admitted, [true, false, true, false, false]);
    }

    #[test]
    fn a_name_stays_one_part_of_the_address() {
        assert_eq!(FirstView::Run("a-1/b#c".into()).path(), "/runs/a-1%2Fb%23c");
        assert_eq!(FirstView::Batch("é &x".into()).path(), "/patterns?batch=%C3%A9%20%26x");
    }
}
