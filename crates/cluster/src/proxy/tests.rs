//! A real API server does not tell which bytes it got, so here an echo stands in its place.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::*;

#[tokio::test]
async fn it_adds_no_header_either_way_and_carries_an_upgrade() {
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (certificate, key) = (pair.cert.pem(), pair.signing_key.serialize_pem());
    let (front, back) = tokio::try_join!(TcpListener::bind("127.0.0.1:0"), TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("https://{}", back.local_addr().unwrap());
    let proxy = Arc::new(Proxy::new(Traffic::default(), &certificate, &key, url, &certificate).unwrap());
    let (acceptor, address) = (proxy.acceptor.clone(), front.local_addr().unwrap());
    tokio::spawn(async move { proxy.serve(front.accept().await.unwrap().0).await });

    let mut roots = rustls::RootCertStore::empty();
    roots.add(pair.cert.der().clone()).unwrap();
    let config = rustls::ClientConfig::builder_with_provider(crate::binaries::choose_tls_provider());
    let config =
        config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
    let mut program = connector.connect(address.ip().into(), TcpStream::connect(address).await.unwrap()).await.unwrap();

    let post = "POST /api/v1/pods?a=%2F HTTP/1.1\r\nhost: a\r\ncontent-length: 2\r\n\r\n{}";
    program.write_all(post.as_bytes()).await.unwrap();
    let mut server = acceptor.accept(back.accept().await.unwrap().0).await.unwrap();
    let exec =
        "GET /api/v1/namespaces/a/pods/b/exec HTTP/1.1\r\nhost: a\r\nconnection: Upgrade\r\nupgrade: SPDY/3.1\r\n\r\n";
    let switch = "HTTP/1.1 101 Switching Protocols\r\nconnection: Upgrade\r\nupgrade: SPDY/3.1\r\n\r\n";
    let turns = [post, "HTTP/1.1 201 Created\r\ncontent-length: 2\r\n\r\n{}", exec, switch, "ping", "pong"];
    for (turn, text) in turns.into_iter().enumerate() {
        let mut got = vec![0; text.len()];
        if turn % 2 == 0 {
            program.write_all(if turn == 0 { b"" } else { text.as_bytes() }).await.unwrap();
            server.read_exact(&mut got).await.unwrap();
        } else {
            server.write_all(text.as_bytes()).await.unwrap();
            program.read_exact(&mut got).await.unwrap();
        }
        assert_eq!(String::from_utf8_lossy(&got), text);
    }
}
