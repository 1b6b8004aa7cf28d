//! A TLS front whose certificate authority and own key are both P-521. rcgen can issue neither with ring.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use p521::ecdsa::signature::hazmat::PrehashSigner;
use p521::ecdsa::{Signature, SigningKey};
use rustls::sign::{CertifiedKey, Signer, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection, SignatureAlgorithm, SignatureScheme, StreamOwned};
use sha2::{Digest, Sha256, Sha512};
use yasna::models::ObjectIdentifier;
use yasna::tags::TAG_UTCTIME;
use yasna::{DERWriter, Tag};

use crate::certificates::{COMMON_NAME, name};

const AUTHORITY: &str = "lab P-521 authority";
const EC_PUBLIC_KEY: &[u64] = &[1, 2, 840, 10045, 2, 1];
const SECP521R1: &[u64] = &[1, 3, 132, 0, 35];
/// An extension's identifier, and its value in DER.
type Extension = (&'static [u64], &'static [u8]);
const IS_AUTHORITY: Extension = (&[2, 5, 29, 19], &[0x30, 3, 1, 1, 0xff]);
const IS_FOR_LOOPBACK: Extension = (&[2, 5, 29, 17], &[0x30, 6, 0x87, 4, 127, 0, 0, 1]);

#[derive(Clone, Copy, Debug)]
pub enum Hash {
    Sha256,
    Sha512,
}

#[derive(Clone, Debug)]
pub struct P521Authority {
    key: SigningKey,
    hash: Hash,
}

impl P521Authority {
    /// The same seed gives the same key.
    pub fn new(seed: u8, hash: Hash) -> Self {
        let mut secret = [seed; 66];
        secret[0] = 0;
        Self {
            key: SigningKey::from_slice(&secret).unwrap(),
            hash,
        }
    }

    pub fn certificate(&self) -> String {
        let body = base64::engine::general_purpose::STANDARD.encode(self.issue(
            AUTHORITY,
            self,
            IS_AUTHORITY,
        ));
        format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n")
    }

    /// Serves `upstream`, a plain HTTP URL, over TLS until the tests end. Returns the new URL.
    pub fn serve(&self, upstream: &str) -> String {
        let own = Self::new(99, Hash::Sha512);
        let chain = vec![self.issue("server", &own, IS_FOR_LOOPBACK).into()];
        let certified = SingleCertAndKey::from(CertifiedKey::new(chain, Arc::new(own)));
        #[expect(deprecated, reason = "ring is the only provider that is built")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = Arc::new(
            ServerConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_no_client_auth()
                .with_cert_resolver(Arc::new(certified)),
        );
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let upstream = upstream.trim_start_matches("http://").to_owned();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&upstream) else {
                    return;
                };
                let client =
                    StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), client);
                std::thread::spawn(move || relay(client, server));
            }
        });
        url
    }

    fn signature(&self, message: &[u8]) -> Vec<u8> {
        let hash = match self.hash {
            Hash::Sha256 => Sha256::digest(message).to_vec(),
            Hash::Sha512 => Sha512::digest(message).to_vec(),
        };
        let signature: Signature = self.key.sign_prehash(&hash).unwrap();
        signature.to_der().as_bytes().to_vec()
    }

    fn issue(&self, subject: &str, owner: &Self, (extension, value): Extension) -> Vec<u8> {
        let ecdsa_with = [
            1,
            2,
            840,
            10045,
            4,
            3,
            if matches!(self.hash, Hash::Sha256) {
                2
            } else {
                4
            },
        ];
        let point = owner.key.verifying_key().to_sec1_point(false);
        let signed = yasna::construct_der(|der| {
            der.write_sequence(|fields| {
                fields
                    .next()
                    .write_tagged(Tag::context(0), |der| der.write_u8(2));
                fields.next().write_u8(1);
                identifiers(fields.next(), &[&ecdsa_with]);
                name(fields.next(), &[(COMMON_NAME, AUTHORITY)]);
                fields.next().write_sequence(|validity| {
                    for time in [b"200101000000Z", b"491231000000Z"] {
                        validity
                            .next()
                            .write_tagged_implicit(TAG_UTCTIME, |der| der.write_bytes(time));
                    }
                });
                name(fields.next(), &[(COMMON_NAME, subject)]);
                fields.next().write_sequence(|key| {
                    identifiers(key.next(), &[EC_PUBLIC_KEY, SECP521R1]);
                    key.next()
                        .write_bitvec_bytes(point.as_bytes(), point.len() * 8);
                });
                fields.next().write_tagged(Tag::context(3), |der| {
                    der.write_sequence(|extensions| {
                        extensions.next().write_sequence(|pair| {
                            pair.next()
                                .write_oid(&ObjectIdentifier::from_slice(extension));
                            pair.next().write_bytes(value);
                        })
                    })
                });
            })
        });
        let signature = self.signature(&signed);
        yasna::construct_der(|der| {
            der.write_sequence(|fields| {
                fields.next().write_der(&signed);
                identifiers(fields.next(), &[&ecdsa_with]);
                fields
                    .next()
                    .write_bitvec_bytes(&signature, signature.len() * 8);
            })
        })
    }
}

impl rustls::sign::SigningKey for P521Authority {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered
            .contains(&self.scheme())
            .then(|| Box::new(self.clone()) as _)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for P521Authority {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        Ok(self.signature(message))
    }

    fn scheme(&self) -> SignatureScheme {
        SignatureScheme::ECDSA_NISTP521_SHA512
    }
}

fn identifiers(der: DERWriter, identifiers: &[&[u64]]) {
    der.write_sequence(|fields| {
        for identifier in identifiers {
            fields
                .next()
                .write_oid(&ObjectIdentifier::from_slice(identifier));
        }
    });
}

/// A TLS stream cannot be shared between two threads, so one thread takes each direction in turn.
fn relay(mut client: StreamOwned<ServerConnection, TcpStream>, mut server: TcpStream) {
    for socket in [&client.sock, &server] {
        socket
            .set_read_timeout(Some(Duration::from_millis(5)))
            .unwrap();
    }
    while forward(&mut client, &mut server) && forward(&mut server, &mut client) {}
}

/// Returns whether both sides are still open.
fn forward(from: &mut impl Read, to: &mut impl Write) -> bool {
    let mut buffer = [0; 65536];
    match from.read(&mut buffer) {
        Ok(count) => count > 0 && to.write_all(&buffer[..count]).is_ok(),
        Err(error) => error.kind() == ErrorKind::WouldBlock,
    }
}
