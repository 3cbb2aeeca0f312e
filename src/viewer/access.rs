//! Who is served: a request needs the token, a `Host` that is this server, and no foreign `Origin`.

use std::net::IpAddr;

use subtle::ConstantTimeEq;

use super::http::Head;
use crate::error::{Error, Result};

pub(super) struct Access {
    /// The first part of every path. A cookie would also go to the host's other ports.
    pub token: String,
    /// Beside `localhost` and addresses.
    host_names: Vec<String>,
}

impl Access {
    pub fn new(host_names: Vec<String>) -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes)
            .map_err(|error| Error::Failed(format!("no random token can be made: {error}")))?;
        Ok(Self { token: format!("{:032x}", u128::from_ne_bytes(bytes)), host_names })
    }

    /// The path after the token, if the request is to be served. It came to the address `local`.
    pub fn admit<'a>(&self, head: &'a Head, local: IpAddr) -> Option<&'a str> {
        let (token, rest) = head.path.strip_prefix('/')?.split_at_checked(self.token.len())?;
        let [host] = head.all("host")[..] else { return None };
        let is_own = |origin: &&str| {
            origin.strip_prefix("http://").is_some_and(|it| it.eq_ignore_ascii_case(host))
        };
        let is_admitted = bool::from(token.as_bytes().ct_eq(self.token.as_bytes()))
            && self.is_this_server(host, local)
            && head.all("origin").iter().all(is_own);
        is_admitted.then_some(rest)
    }

    /// Any port will do, since a tunnel may begin at another.
    fn is_this_server(&self, host: &str, local: IpAddr) -> bool {
        let with_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        let name = with_port.map_or(host, |(name, _)| name);
        match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || address == local.to_canonical(),
            Err(_) => {
                let mut names = self.host_names.iter().map(String::as_str).chain(["localhost"]);
                names.any(|known| known.eq_ignore_ascii_case(name))
            }
        }
    }
}

#[test]
fn host_is_loopback_or_the_address_or_name_that_was_asked_for() {
    let access = Access::new(vec!["node7".into()]).unwrap();
    let is_own = |host| access.is_this_server(host, "::ffff:192.0.2.7".parse().unwrap());
    for host in ["localhost", "127.0.0.1:1", "[::1]:80", "[::1]", "192.0.2.7:8", "Node7:9000"] {
        assert!(is_own(host), "{host}");
    }
    for host in ["", "192.0.2.8", "node7.example", "localhost.example:80", "localhost:80@example"] {
        assert!(!is_own(host), "{host}");
    }
    assert_ne!(access.token, Access::new(Vec::new()).unwrap().token);
}
