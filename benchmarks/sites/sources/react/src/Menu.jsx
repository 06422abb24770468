import { Link } from "react-router";
import "./menu.css";

export default function Menu() {
  return <nav className="menu"><Link to="/trees/yew">The oldest tree</Link></nav>;
}
