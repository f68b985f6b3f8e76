//! Lets a command that has no network reach the hosts that its `network` entry lists.
//!
//! The launcher serves this from outside the sandbox, on sockets that listen on the sandbox's own loopback.

use super::ADVICE_PREFIX;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::thread;

/// The most that is read of a request before it is judged.
const MOST_HEAD_BYTES: u64 = 64 << 10;

/// A host without its brackets, and the port if one is given.
fn split(address: &str) -> (&str, Option<u16>) {
    let with_port = address.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
    let (host, port) = with_port.map_or((address, None), |(host, port)| (host, Some(port.parse().unwrap_or(0))));
    (host.trim_matches(['[', ']']).trim_end_matches('.'), port)
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn allows(hosts: &[String], host: &str, port: u16) -> bool {
    hosts.iter().map(|entry| split(entry)).any(|(name, only_port)| {
        let is_named = name == host || name.strip_prefix('*').is_some_and(|ending| host.ends_with(ending));
        is_named && only_port.is_none_or(|only| only == port)
    })
}

/// The ports of this machine that `hosts` name. They are passed through as they are, for clients that know no proxy.
pub(super) fn local_ports(hosts: &[String]) -> Vec<u16> {
    hosts.iter().map(|entry| split(entry)).filter(|(host, _)| is_loopback(host)).filter_map(|(_, port)| port).collect()
}

/// The variables that send a command's requests to the proxy at `port`.
pub(super) fn variables(hosts: &[String], port: u16) -> Vec<(String, String)> {
    let is_own = |name: &&str| !hosts.iter().any(|entry| split(entry) == (*name, None));
    let own: Vec<_> = ["localhost", "127.0.0.1", "::1"].into_iter().filter(is_own).collect();
    let proxy = ["http_proxy", "https_proxy", "all_proxy"].map(|name| (name, format!("http://127.0.0.1:{port}")));
    let both = proxy.into_iter().chain([("no_proxy", own.join(","))]);
    let both = both.flat_map(|(name, value)| [(name.to_uppercase(), value.clone()), (name.into(), value)]);
    both.chain([("NODE_USE_ENV_PROXY".into(), "1".into())]).collect()
}

/// Serves `listener` in the background: as a way through if it is at one of the [`local_ports`], and else as the proxy.
pub(super) fn serve(listener: TcpListener, hosts: Vec<String>) {
    let port =
        listener.local_addr().map(|address| address.port()).ok().filter(|port| local_ports(&hosts).contains(port));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let hosts = hosts.clone();
            thread::spawn(move || match port {
                Some(port) => join(BufReader::new(client), TcpStream::connect(("localhost", port))?),
                None => answer(BufReader::new(client), &hosts),
            });
        }
    });
}

fn answer(mut client: BufReader<TcpStream>, hosts: &[String]) -> io::Result<()> {
    let lines = client.by_ref().take(MOST_HEAD_BYTES).lines();
    let head: Vec<_> = lines.take_while(|line| !line.as_ref().is_ok_and(String::is_empty)).collect::<Result<_, _>>()?;
    let words: Vec<_> = head.first().into_iter().flat_map(|line| line.split(' ')).collect();
    let [method, target, version] = words[..] else { return refuse(client.get_ref(), "400 Bad Request", "") };
    let is_tunnel = method == "CONNECT";
    let location = target.trim_start_matches("http://");
    let (authority, path) = location.split_at(location.find(['/', '?']).unwrap_or(location.len()));
    let authority = authority.to_ascii_lowercase();
    let (host, port) = split(&authority);
    let port = port.unwrap_or(if is_tunnel { 443 } else { 80 });
    let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:".contains(c));
    if !is_name || !allows(hosts, host, port) {
        let advice =
            format!("{ADVICE_PREFIX}{host:?} cannot be reached; `sandbox: {{ network: [{host:?}] }}` would allow it\n");
        // Most programs do not show a proxy's answer.
        _ = io::stderr().write_all(advice.as_bytes());
        return refuse(client.get_ref(), "403 Forbidden", &advice);
    }
    let outer = outer_proxy(host, is_tunnel);
    let mut server = match outer.as_deref().map_or_else(|| connect(host, port), TcpStream::connect) {
        Ok(server) => server,
        Err(error) => return refuse(client.get_ref(), "502 Bad Gateway", &format!("{host}: {error}\n")),
    };
    if is_tunnel && outer.is_none() {
        client.get_ref().write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
        return join(client, server);
    }
    let target = if outer.is_some() { target.into() } else { format!("/{}", path.strip_prefix('/').unwrap_or(path)) };
    let is_kept =
        |line: &&String| !["connection:", "proxy-"].iter().any(|name| line.to_ascii_lowercase().starts_with(name));
    let headers: String = head.iter().skip(1).filter(is_kept).map(|line| format!("{line}\r\n")).collect();
    // The next request on this connection could be for another host.
    let closing = if is_tunnel { "" } else { "Connection: close\r\n" };
    server.write_all(format!("{method} {target} {version}\r\n{headers}{closing}\r\n").as_bytes())?;
    join(client, server)
}

/// The address of the proxy through which this machine itself reaches `host`, if there is one.
fn outer_proxy(host: &str, is_tunnel: bool) -> Option<String> {
    let variable = |name: &str| std::env::var(name).or_else(|_| std::env::var(name.to_uppercase())).ok();
    let is_direct = |entry: &str| {
        let name = entry.trim().trim_start_matches(['*', '.']);
        entry == "*" || host == name || host.ends_with(&format!(".{name}"))
    };
    if is_loopback(host) || variable("no_proxy").is_some_and(|list| list.split(',').any(is_direct)) {
        return None;
    }
    let url = variable(if is_tunnel { "https_proxy" } else { "http_proxy" }).filter(|url| !url.is_empty())?;
    Some(url.trim_start_matches("http://").trim_end_matches('/').rsplit('@').next()?.into())
}

fn connect(host: &str, port: u16) -> io::Result<TcpStream> {
    // Whoever owns a listed name must not be able to point it at this machine, or at a cloud's metadata service.
    let is_local = |address: &SocketAddr| match address.ip().to_canonical() {
        IpAddr::V4(ip) => ip.is_loopback() || ip.is_link_local() || ip.is_unspecified(),
        IpAddr::V6(ip) => ip.is_loopback() || ip.is_unicast_link_local() || ip.is_unspecified(),
    };
    let is_literal = is_loopback(host) || host.parse::<IpAddr>().is_ok();
    let addresses: Vec<_> =
        (host, port).to_socket_addrs()?.filter(|address| is_literal || !is_local(address)).collect();
    TcpStream::connect(&addresses[..])
}

fn refuse(mut client: &TcpStream, status: &str, body: &str) -> io::Result<()> {
    write!(client, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len())
}

/// Carries bytes both ways until both sides are done.
fn join(mut client: BufReader<TcpStream>, server: TcpStream) -> io::Result<()> {
    let answers = client.get_ref().try_clone()?;
    let carry = |from: &mut dyn Read, mut to: &TcpStream| {
        _ = io::copy(from, &mut to);
        _ = to.shutdown(Shutdown::Write);
    };
    thread::scope(|scope| {
        scope.spawn(|| carry(&mut &server, &answers));
        carry(&mut client, &server);
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_allows_its_own_host_and_port_alone() {
        let hosts = ["a.example", "*.b.example", "c.example:8080", "[::1]:5432"].map(String::from);
        for (host, port) in [("a.example", 1), ("x.y.b.example", 443), ("c.example", 8080), ("::1", 5432)] {
            assert!(allows(&hosts, host, port), "{host}:{port}");
        }
        for (host, port) in
            [("xa.example", 1), ("x.a.example", 1), ("b.example", 1), ("xb.example", 1), ("c.example", 80)]
        {
            assert!(!allows(&hosts, host, port), "{host}:{port}");
        }
        assert_eq!(local_ports(&hosts), [5432]);
    }
}
