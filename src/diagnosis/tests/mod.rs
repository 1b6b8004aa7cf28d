mod elections;
mod pages;
mod scene;
mod shared;
mod single;
