import { useEffect, useState } from "react";

export default function Search() {
  const [index, setIndex] = useState([]);
  const [words, setWords] = useState("");
  useEffect(() => {
    fetch("/api/search-index.json").then((answer) => answer.json()).then(setIndex);
  }, []);
  const found = words ? index.filter((tree) => tree.summary.includes(words)) : [];
  return (
    <div>
      <input type="search" onChange={(event) => setWords(event.target.value)} />
      {found.map((tree) => <p key={tree.slug}>Found: {tree.name}</p>)}
    </div>
  );
}
