//! A relay in front of the scripted model. It knows exactly which requests have left steerline, and can damage a
//! response at any byte, its HTTP head and framing included.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::support::model::Model;
use crate::support::scratch::eventually;

/// What becomes of a response. Offsets count from its first byte.
#[derive(Clone, Debug)]
pub enum Fault {
    /// It comes a few bytes at a time.
    Split(Rng),
    Drop {
        at: usize,
    },
    Stall {
        at: usize,
    },
    /// These bytes stand in for the next ones, and the connection closes once the model has sent the rest.
    Garble {
        at: usize,
        bytes: Vec<u8>,
    },
}

pub struct Relay {
    listener: Arc<TcpListener>,
    state: Arc<Mutex<State>>,
    provider: String,
}

#[derive(Default)]
struct State {
    clients: Vec<Arc<TcpStream>>,
    requests: usize,
    /// For the next request to the model.
    fault: Option<Fault>,
    /// How much the model has sent in answer to requests.
    sent: usize,
}

/// The exchange that one connection is in.
#[derive(Default)]
struct Exchange {
    is_with_model: bool,
    fault: Option<Fault>,
    offset: usize,
}

impl Relay {
    pub fn to(model: &Model) -> Self {
        let listener = Arc::new(TcpListener::bind("127.0.0.1:0").unwrap());
        let address = model.origin().replace("http://", "");
        let provider = model.provider("work").replace(&address, &listener.local_addr().unwrap().to_string());
        let relay = Self { listener: listener.clone(), state: Arc::default(), provider };
        let state = relay.state.clone();
        thread::spawn(move || -> io::Result<()> {
            loop {
                while !is_readable(&*listener, None) {}
                // Bytes and connections are taken only under the lock, so that none is ever out of sight.
                let mut locked = state.lock().unwrap();
                let client = Arc::new(listener.accept()?.0);
                locked.clients.push(client.clone());
                connect(client, Arc::new(TcpStream::connect(&address)?), &state);
            }
        });
        relay
    }

    /// A config table for the model behind this relay.
    pub fn provider(&self) -> &str {
        &self.provider
    }

    pub fn damage_next(&self, fault: Fault) {
        self.state.lock().unwrap().fault = Some(fault);
    }

    pub fn bytes_sent(&self) -> usize {
        self.state.lock().unwrap().sent
    }

    /// How many requests steerline has begun to send, even those that no thread had looked at yet.
    pub fn requests(&self) -> usize {
        let (mut requests, at_once) = (0, Some(&Timespec::default()));
        assert!(eventually(|| {
            let state = self.state.lock().unwrap();
            requests = state.requests;
            !is_readable(&*self.listener, at_once)
                && !state.clients.iter().any(|client| is_readable(&**client, at_once))
        }));
        requests
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // Ends the thread that accepts.
        let _ = rustix::net::shutdown(&*self.listener, rustix::net::Shutdown::Both);
    }
}

fn is_readable(socket: impl AsFd, patience: Option<&Timespec>) -> bool {
    poll(&mut [PollFd::new(&socket, PollFlags::IN)], patience) == Ok(1)
}

fn connect(client: Arc<TcpStream>, server: Arc<TcpStream>, state: &Arc<Mutex<State>>) {
    let exchange = Arc::<Mutex<Exchange>>::default();
    for pump in [pass_requests, pass_responses] {
        let (client, server, state, exchange) = (client.clone(), server.clone(), state.clone(), exchange.clone());
        thread::spawn(move || {
            let _ = (client.set_nodelay(true), server.set_nodelay(true));
            let _ = pump(&client, &server, &state, &exchange);
            state.lock().unwrap().clients.retain(|other| !Arc::ptr_eq(other, &client));
            let _ = (client.shutdown(Shutdown::Both), server.shutdown(Shutdown::Both));
        });
    }
}

fn pass_requests(
    mut client: &TcpStream,
    mut server: &TcpStream,
    state: &Mutex<State>,
    exchange: &Mutex<Exchange>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while client.peek(&mut [0])? > 0 {
        let mut state = state.lock().unwrap();
        let length = client.read(&mut buffer)?;
        if buffer[..length].starts_with(b"POST /v1/") {
            state.requests += 1;
            *exchange.lock().unwrap() = Exchange { is_with_model: true, fault: state.fault.take(), offset: 0 };
        } else if buffer[..length].starts_with(b"GET /") {
            *exchange.lock().unwrap() = Exchange::default();
        }
        drop(state);
        server.write_all(&buffer[..length])?;
    }
    Ok(())
}

fn pass_responses(
    mut client: &TcpStream,
    mut server: &TcpStream,
    state: &Mutex<State>,
    exchange: &Mutex<Exchange>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = server.read(&mut buffer)? {
        let mut bytes = &mut buffer[..length];
        let (mut fault, offset, is_with_model) = {
            let mut exchange = exchange.lock().unwrap();
            exchange.offset += length;
            (exchange.fault.clone(), exchange.offset - length, exchange.is_with_model)
        };
        state.lock().unwrap().sent += if is_with_model { length } else { 0 };
        let before = |at: usize| at.saturating_sub(offset).min(length);
        match &mut fault {
            None => client.write_all(bytes)?,
            Some(Fault::Split(rng)) => {
                while let Some(piece) = bytes.split_off_mut(..rng.usize(1..12).min(bytes.len()))
                    && !piece.is_empty()
                {
                    client.write_all(piece)?;
                    // Or the pieces would be read as one.
                    thread::sleep(Duration::from_micros(50));
                }
            }
            Some(Fault::Stall { at }) => client.write_all(&bytes[..before(*at)])?,
            Some(Fault::Drop { at }) => {
                client.write_all(&bytes[..before(*at)])?;
                if before(*at) < length {
                    break;
                }
            }
            Some(Fault::Garble { at, bytes: garbage }) => {
                let is_last = bytes.ends_with(b"\r\n0\r\n\r\n");
                let garbage = garbage.iter().skip(offset.saturating_sub(*at));
                bytes[before(*at)..].iter_mut().zip(garbage).for_each(|(byte, garbage)| *byte = *garbage);
                client.write_all(bytes)?;
                if is_last {
                    break;
                }
            }
        }
    }
    Ok(())
}
